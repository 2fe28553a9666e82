"""Every number that alignment depends on."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class AlignmentSettings:
    """The settings of an `Aligner`. A model file stores them, so that a new default never changes a saved model.

    Lengths are pixels at the working size, and angles are degrees. "Tuned" means chosen by trial on TSUNAMI's folds 0
    and 1, turned and not, and on the Oxford pairs. "Chosen" means set by reasoning, with no search.

    Example:
        >>> import dataclasses, json
        >>> stored = json.dumps(dataclasses.asdict(AlignmentSettings(min_shift=3.0)))
        >>> AlignmentSettings(**json.loads(stored)) == AlignmentSettings(min_shift=3.0)
        True
    """

    # The working size
    working_side: int = 560
    """Photos are matched at the area of a square of this side. Tuned."""
    max_enlargement: float = 2.0
    """A small photo is enlarged at most this much. Chosen: beyond it, SIFT finds only blur."""
    min_working_length: int = 16
    """No side is shorter than this, the width of one SIFT descriptor. Chosen."""

    # SIFT
    clahe_clip_limit: float = 2.0
    """How far CLAHE may raise local contrast before SIFT. The value of OpenCV's tutorial."""
    clahe_tiles: int = 4
    """CLAHE's tiles along each side. Tuned; OpenCV's default is 8."""
    sift_keypoints: int = 2500
    """How many of the strongest keypoints are kept. Tuned."""
    sift_contrast_threshold: float = 0.02
    """Fainter keypoints are dropped. Tuned; OpenCV's default is 0.04."""
    sift_edge_threshold: float = 10.0
    """Keypoints with a larger ratio of curvatures lie on an edge, and are dropped. Lowe (2004), and OpenCV."""
    sift_octave_layers: int = 3
    """Scales in each octave. Lowe (2004), and OpenCV."""
    sift_sigma: float = 1.6
    """The blur of the first octave. Lowe (2004), and OpenCV."""
    sift_ratio: float = 0.85
    """Lowe's ratio test: a match's distance over the second nearest's. Tuned; the paper has 0.8."""
    match_spacing: float = 2.0
    """Matches in one square of this side count once, as one corner found at several scales or angles. Chosen."""
    sift_tolerance: float = 3.0
    """The reprojection error of an inlier among SIFT matches. OpenCV's default."""

    # SIFT on tilted views (ASIFT)
    tilts: int = 3
    """How many tilts are simulated; three reach 69 degrees. Tuned; Morel and Yu (2009) and OpenCV have 5."""
    tilt_step: float = 2**0.5
    """The ratio of one tilt to the last. Morel and Yu (2009), and OpenCV."""
    tilt_rotation_step: float = 72.0
    """At tilt t, a view is simulated every this many degrees over t. Morel and Yu (2009), and OpenCV."""
    tilted_keypoints: int = 600
    """How many keypoints are kept of each view. Tuned."""

    # Fitting a homography
    ransac_iterations: int = 5000
    """The most samples that MAGSAC draws. Chosen; OpenCV's default is 2000."""
    ransac_confidence: float = 0.9999
    """MAGSAC stops once it is this sure to have drawn inliers alone. Chosen; OpenCV's default is 0.995."""
    min_fit_matches: int = 8
    """No fit has fewer inliers. Chosen: twice the four that fix a homography."""
    lattice_side: int = 24
    """The common view is measured on a lattice of this many points a side. Chosen."""
    min_shared_points: int = 12
    """Fewer points of that lattice, 2% of it, are no common view. Chosen."""
    min_scale: float = 0.12
    """A plausible homography shrinks no direction more than this, amid the common view. Chosen: 8 times."""
    max_scale: float = 8.0
    """Nor does it enlarge any more than this. Chosen: well beyond the zoom of Oxford's boat."""
    max_anisotropy: float = 6.0
    """Nor does it scale one direction this many times as much as another, a slant of 80 degrees. Chosen."""

    # Fitting a turn of the camera
    turn_fields_of_view: tuple[float, ...] = (30, 55, 75, 90, 105)
    """The horizontal fields of view that are tried. Chosen, from a long lens to a wide one."""
    turn_samples: int = 400
    """RANSAC's samples of two matches. Chosen: they find one inlier in ten matches 98% of the time."""
    turn_refits: int = 3
    """How often the rotation is fitted again to its inliers. Chosen."""
    turn_seed: int = 0
    """The seed of those samples. Arbitrary."""

    # Deep features
    deep_tolerance: float = 16.0
    """The reprojection error of an inlier among deep matches: about one cell of the feature map. Tuned."""
    deep_ratio: float = 1.0
    """The ratio test of deep matches. Chosen: neighbouring cells look alike, so only ties are dropped."""
    rim_cells: int = 1
    """Cells this near the edge of the data are left out: padding makes them alike in any two photos. Chosen."""
    recognition_radius: float = 24.0
    """A cell is recognised if its best match lies this near its own place. Tuned."""
    min_recognised_in_place: float = 0.035
    """With this share of cells recognised before any warp, the pair is roughly aligned. Tuned."""
    min_recognised_moved: float = 0.056
    """The share of cells that must be recognised after a warp that deep features propose. Tuned."""
    min_recognition_gain: float = 2.3
    """And how many times as many as before the warp. Tuned."""
    clear_recognition: float = 2.0
    """A warp with this many times the recognition that it needs ends the search for a wide turn. Tuned."""
    wide_turn_yaws: tuple[float, ...] = (-25, 25)
    """The turns from which that search starts. Tuned."""
    wide_turn_field_of_view: float = 90.0
    """The lens that it assumes: that of the turned pairs on which it was tuned."""
    homography_over_turn: float = 1.3
    """A free homography replaces a turn of the camera if it has this many times the inliers. Tuned."""
    min_deep_correction: float = 4.0
    """A new fit whose inliers lie less far from the old one, in the median, is not tried. Tuned."""

    # The judge
    min_inliers: int = 30
    """SIFT inliers that chance does not produce. Tuned."""
    min_inliers_in_place: int = 15
    """With more SIFT matches than this at their own place, the pair is roughly aligned. Tuned."""
    conclusive_inliers: int = 60
    """A homography with this many SIFT inliers ends the search, given the next two. Tuned."""
    conclusive_inlier_share: float = 0.6
    """The share of the matches that those must be. Tuned."""
    conclusive_span: float = 0.4
    """The share of the common view that their convex hull must cover. Tuned."""
    polish_radius: float = 48.0
    """When SIFT matches again after a rough warp, matches that are further apart are dropped. Tuned."""
    min_shift: float = 1.5
    """A smaller mean shift, 0.3% of the photo's side, is no misalignment. Tuned."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # JSON gives tuples back as lists
            if isinstance(value := getattr(self, field.name), list):
                object.__setattr__(self, field.name, tuple(value))


DEFAULTS = AlignmentSettings()
