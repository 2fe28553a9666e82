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
    max_working_length: int = 16384
    """Nor longer than this. Chosen: OpenCV warps nothing of twice that."""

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
    nodata_distance: int = 4
    """Keypoints this near to nodata are dropped. Chosen: the radius of the smallest ones."""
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
    max_tilted_aspect: float = 8.0
    """A longer strip is not tilted: its rotated views take memory as the square of its length. Chosen."""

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
    max_deep_aspect: float = 128.0
    """A longer strip gets no deep features. Chosen: its feature map would be all rim."""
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
    min_rough_span: float = 0.5
    """A roughly aligned pair follows an inconclusive warp only if the cells that are recognised after it span this
    share of the common view. Set between TSUNAMI's 00000022, at 0.36, and pairs whose camera turned."""
    min_confirmed_area: float = 0.1
    """Or if the pixels confirm the warp on this share of the photo. Set likewise; that pair has 0.04."""

    # The pixels' evidence for a move. Lengths here are pixels at `evidence_scale`.
    evidence_scale: float = 0.5
    """The share of the working size at which pixels are compared. Chosen: it forgives an error of two pixels."""
    evidence_window: int = 15
    """The side of the windows that are correlated. Chosen."""
    detail_sigmas: tuple[float, float] = (1.0, 4.0)
    """The difference of Gaussians that keeps texture, and drops noise and shading. Chosen."""
    plain_contrast: float = 0.4
    """Detail of less than this many grey levels counts as plain. Chosen: above the steps of 8 bits."""
    min_correlation: float = 0.7
    """A window with this correlation matches. Chosen: about three standard deviations of chance."""
    correlation_margin: float = 0.2
    """It takes a side only if it correlates this much better on that side. Chosen."""

    # One thing that moves before a fixed camera. "Tried" means on things pasted into plain and real scenes, on
    # cameras moved over scenes that are mostly plain, and on the open half of the field suite.
    max_shake: float = 16.0
    """Ground that shifts by less than this has stayed in place. Chosen: about one cell of a detector."""
    max_thing_area: float = 0.65
    """What spans more of a photo than this is the scene, unless ground is seen to stay beside it. Tried."""
    min_thing_shift: float = 8.0
    """On a plain ground, a smaller move is put down to the camera. Chosen: following it loses little of the view."""
    min_evidence_elsewhere: float = 0.15
    """Evidence beside the thing counts from this share of the evidence for the move. Tried."""
    min_staying_area: float = 0.02
    """And evidence for staying from this share of the photo. Tried: chance gave 0.005 on turned TSUNAMI pairs."""
    crossing_extent: tuple[float, float] = (0.95, 0.65)
    """What is this wide, or this high, as shares of the common view and of the photo, crosses the view. Tried."""
    min_evidence_against_crossing: float = 0.4
    """Against that, evidence for staying counts only from this share, more than captions give. Tried."""
    min_cells_in_place: int = 15
    """Deep features speak for staying with more cells than this recognised in place beside the thing. Tried."""
    texture_percentile: float = 95.0
    """The percentile of local contrast that stands for a photo's strong texture. Chosen."""
    texture_share: float = 0.15
    """Ground with less than this share of that contrast is plain. Tried."""
    scene_sides: int = 2
    """Texture that reaches this many sides of both photos is a scene. Chosen: a thing may stand on one."""
    shading_gain: float = 1.5
    """Plain ground follows a move if its shading differs this many times as much in place as after the move. Tried."""
    shading_margin: float = 0.25
    """And this many grey levels more. Tried."""
    exposure_penalty: float = 0.75
    """Grey levels added to a difference in shading that needs a change of exposure to explain it. Tried."""
    lone_thing_area: tuple[float, float] = (0.2, 0.5)
    """A warp that is confirmed on less of the photo, and of the common view, may rest on one thing. Set above rendered
    things, at 0.16 and 0.43."""
    min_rival_share: float = 0.25
    """So may one of up to `max_thing_area`, if this share of the coherent matches goes another way. Chosen."""
    lone_thing_margin: int = 25
    """The side of the brush that widens that thing. Chosen: by a cell and a half, whose features still see it."""
    cluster_radius: float = 30.0
    """Holds the nine cells around a cell, which lie 20 pixels apart."""
    min_cluster_cells: int = 5
    """A recognised cell belongs to the thing if this many of those are recognised. Chosen: most."""
    cluster_margin: float = 50.0
    """So do the cells within this distance of it. Chosen: two and a half cells, across which their features overlap."""
    min_share_beside: float = 0.25
    """With less of the common view beside it, the thing is a scene. Set below rendered things, at 0.32 or more."""
    min_likeness_beside: float = 0.7
    """The warp stands if the rest is this alike. Set between rendered grounds, at 0.69 or less, and all but three of
    43 turned or cropped TSUNAMI pairs."""
    min_likeness_gain: float = 0.08
    """So does one that is neither small nor contested, if the rest is this much more alike than in place. Set above
    rendered grounds, at 0.05 or less."""

    # A crop of the other photo
    min_crop_ratio: float = 2.0
    """A photo is sought within one of at least this many times its area. Chosen: SIFT finds larger crops."""
    crop_search_side: int = 1600
    """The larger photo is searched at no more than the area of a square of this side. Chosen, for speed."""
    min_crop_length: int = 24
    """A crop with a shorter side, at that size, could match anywhere. Chosen."""
    min_crop_correlation: float = 0.5
    """The correlation of the crop's detail with the place where it is found. Chosen: half of it may have changed."""
    crop_ratio: float = 0.8
    """The ratio test of that place against the second best. Lowe's (2004) value for SIFT."""
    crop_rim: int = 4
    """The crop's outermost pixels are left out, since their detail depends on what was cut off. Chosen."""
    crop_peak_radius: int = 6
    """Places this near the best, at that size, are the same place. Chosen: the width of the detail's peak."""

    # Two georeferenced photos on one grid
    max_grid_shift: float = 32.0
    """The most that they are shifted, in pixels of that grid; nor more than `max_shake`. Chosen."""

    # Dense alignment. "Fitted" means chosen by trial on the open half of the field suite and on generated scenes.
    dense: bool = True
    """Whether the homography is followed by a flow that follows depth."""

    # Finding parallax
    epipolar_tolerance: float = 1.0
    """The distance of an inlier from its epipolar line. Chosen; OpenCV's default is 3."""
    match_neighbours: int = 8
    """A match is compared with this many of the nearest. Chosen."""
    min_agreeing_neighbours: int = 3
    """It is kept if this many of them move as it does. Chosen: fewer than half, for the sake of depth edges."""
    max_flow_gradient: float = 0.2
    """Their moves may differ by `sift_tolerance` and this share of their distance. Chosen."""
    min_moving_ratio: float = 2.0
    """A pair that the judge left in place needs this many times as many matches that move as that stay. Fitted."""
    surrounding_span: float = 0.9
    """Or that ratio in their spans, and those that move span this share of all, as in forward motion. Fitted."""
    min_slid_share: float = 0.65
    """But not if this share of those that move went far and kept their shape, as things that were moved do. Set on
    rendered scenes."""
    min_parallax: float = 2.0
    """A match this far from the homography lies off its plane. Chosen: several times SIFT's error."""
    min_parallax_matches: int = 15
    """So many must lie off the plane. Chosen: chance puts a few on any epipolar lines."""
    min_parallax_share: float = 0.05
    """And this share of the matches. Fitted."""
    min_parallax_span: float = 0.15
    """And their convex hull must cover this share of the common view, more than one thing does. Fitted."""
    one_thing_share: float = 0.9
    """If one homography explains this share of them, and the plane shows nowhere between them, they may be of a flat
    thing that was moved. Chosen."""

    # Matching along epipolar lines
    texture_sigma: float = 4.0
    """The scale over which brightness and contrast are normalised. Fitted."""
    noise_contrast: float = 4.0
    """Contrast of fewer grey levels than this is not raised to the full. Fitted."""
    texture_gain: float = 40.0
    """Grey levels for one standard deviation of texture. Chosen: three of them fit in 8 bits."""
    parallax_percentile: float = 0.2
    """The search spans the matches' parallax, less this percentage at each end. Chosen."""
    parallax_margin: float = 12.0
    """It goes this much further each way. Fitted."""
    max_rim: float = 0.1
    """What is not verified is not compared as far from the view's edge as the parallax reaches, and at most this
    share of the working side. Chosen."""
    plane_rim_slant: float = 1.15
    """The same holds without parallax, if the homography, between rays, scales one direction this many times as much
    as another. Chosen: a slant of 30 degrees."""
    plane_rim_share: float = 0.6
    """And if more than this share of the texture is verified, so that the rest stands out. Chosen."""
    rim_thing_width: int = 15
    """An unverified patch at least this wide is one thing. Chosen: two windows."""
    rim_thing_share: float = 0.4
    """If this share of it lies in the rim, none of it is compared, rather than half. Chosen."""
    coarse_step: float = 3.0
    """The pixels between samples of the coarse search. Fitted."""
    coarse_margin: float = 120.0
    """That search goes this much further still each way, for surfaces without a SIFT match. Fitted."""
    guide_sigma: float = 6.0
    """The last search follows the flow so far, smoothed by this much. Fitted."""
    guided_reach: float = 8.0
    """And goes this far from it each way. Chosen: the least that OpenCV searches."""
    stereo_costs: int = 40_000_000
    """Beyond this many pixels times disparities, the photos are matched more coarsely. Chosen, for speed."""
    max_rectified_area: float = 2.0
    """Likewise beyond this many times the photo's area, as about an epipole within it. Chosen, for speed."""
    stereo_block: int = 5
    """The side of the blocks of semi-global matching. Fitted."""
    stereo_penalties: tuple[int, int] = (24, 112)
    """Its penalties, per pixel of a block, for a step of one disparity and for a jump. Fitted; OpenCV has 8, 32."""
    stereo_gradient_cap: int = 63
    """Where it clips gradients. The value of OpenCV's sample."""

    # Verifying the flow
    max_round_trip: float = 1.5
    """How far from its start a pixel may end, when matched there and back. Chosen; Hirschmüller (2008) has 1."""
    flow_window: int = 7
    """The side of the windows that must correlate. Fitted."""
    min_flow_correlation: float = 0.5
    """How well they must. Fitted."""
    plain_texture: float = 0.05
    """Normalised texture with less than this standard deviation correlates with nothing. Fitted."""
    clear_texture: float = 0.4
    """With more than this, a window that has not changed ought to be verified. Chosen."""
    support_window: int = 13
    """A weak match needs the support of a window of this side, since chance gives a few on a new object. Fitted."""
    min_support: float = 0.7
    """The mean correlation in that window. Fitted."""
    large_surface_area: int = 1200
    """A larger patch of continuous disparity is no chance. Fitted."""
    close_correlation: float = 0.8
    """Nor is one that correlates this well. Fitted."""
    close_surface_area: int = 200
    """If it has this area. Fitted; OpenCV advises 50 to 200."""
    max_surprise: float = 2.0
    """Nor is one within this many disparities of what the earlier matches predict. Fitted."""
    min_surface_area: int = 100
    """If it has this area. Fitted."""

    # Occlusion
    guessed_field_of_view: float = 65.0
    """The lens that is assumed to tell the nearer side of a depth edge from the farther. Chosen: a phone's."""
    min_fold: float = 2.0
    """A smaller jump in disparity hides nothing. Chosen: above `max_round_trip`."""
    fold_slack: float = 10.0
    """A gap is hidden if less than this is left of it in the second photo. Chosen: windows fail near an edge."""
    fold_slack_share: float = 0.3
    """Plus this share of the jump. Fitted."""
    min_hidden_rows: int = 5
    """A fold crosses at least this many epipolar lines. Chosen: false matches make streaks."""

    # The smooth correction
    polish_sigma: float = 12.0
    """The Gaussian window within which it is one shift. Chosen: far larger than the smallest change."""
    polish_iterations: int = 3
    """Its steps, each of at most a pixel. Fitted."""
    polish_damping: float = 0.003
    """Added to the mean squared gradient, so that plain and changed areas stay. Fitted."""
    slight_inlier_share: float = 0.9
    """A move below `min_shift` is corrected if this share of the matches shows it. Fitted."""
    min_slight_shift: float = 0.4
    """And if it is at least this large. Fitted."""

    # Choosing among the warps. Shares are of the first photo's texture in the common view.
    min_verified_share: float = 0.25
    """No flow is followed with less than this verified. Fitted."""
    min_overruling_share: float = 0.5
    """Nor depth with less than this, unless the judge found a move. Set above TSUNAMI's panoramas, at 0.4."""
    max_polished_mismatch: float = 0.97
    """The smooth correction must leave at most this share of the mismatch, 1 less the median correlation. Fitted."""
    max_slight_mismatch: float = 0.7
    """Or this share, if the judge left the pair in place. Fitted."""
    min_depth_gain: float = 0.02
    """Following depth must verify this much more than not following it. Fitted."""
    far_slant: float = 1.7
    """From this slant, even a warp that follows depth gets the wider rim. And in an aligner without deep features, a
    pair of which little matches is too far apart. Set below rendered desks, at 2.2 or more."""

    # Near things that stereo matching cannot follow. Set on the field suite's parallax pairs and on rendered tables.
    near_difference: tuple[float, float] = (10.0, 3.0)
    """A patch is suspect if it differs by this many grey levels, and this many times as much as what is verified."""
    near_reach: tuple[float, float] = (150.0, 2.0)
    """Its partner is sought this far beyond the nearest verified surface, or this many times the verified parallax."""
    near_sigma: float = 9.0
    """Of the windows that are compared."""
    near_noise: float = 8.0
    """In grey levels: windows that vary by less match nothing."""
    near_likeness: float = 0.4
    """What a window and its partner must reach, where 1 is equal and 0 unrelated."""
    near_area: float = 400.0
    """Pixels in one patch that must reach it. Smaller patches do so by chance."""
    near_share: float = 0.2
    """Suspect pixels are left out if this share of those in their window has a partner, or is one."""

    # Viewpoints that are too far apart
    max_far_share: float = 0.6
    """With this much verified, they are not. Set below Oxford's most slanted wall, at 0.64."""
    still_ground: tuple[float, float] = (5.0, 0.4)
    """Nor if this many grey levels bound the difference in place on this share of the view, as on a plain ground. Set
    above rendered tables, at 0.3 or less."""
    far_weights: tuple[float, ...] = (1.1, 6.2, 0.4, 16.43, 9.1, -7.95)
    """Otherwise these weigh the `Signs`, in their order. From `benchmarks/fit_viewpoint.py`."""
    far_bias: float = -5.09
    """And this is added, for the log odds that they are, with a miss counting more than a refusal. From the same."""
    lone_thing_odds: float = 2.0
    """And this, if the warp rests on one thing: it is refused either way, and compared in place a far view would be
    marked all over. Set so that 27 of 31 rendered grounds with moved things are still compared."""
    far_parallax: float = 40.0
    """A match is far off the warp from this distance, 7% of the photo's side. Chosen."""
    rigid_distances: tuple[float, float] = (15.0, 80.0)
    """Matches this far apart tell whether a thing kept its shape. Chosen: above SIFT's error, within one thing."""
    rigid_tolerance: float = 0.03
    """It did if their distance changed by less than this share. Chosen: a turn of 14 degrees foreshortens so much."""
    elsewhere: float = 70.0
    """A cell's likeness to the rest of its own photo counts from this distance. Chosen: beyond its receptive field."""
    displaced_margins: tuple[float, float] = (1.0, 0.5)
    """A cell's far match must beat the near one, and that likeness, by so many standard deviations of the cosines. Set
    on rendered scenes."""
    colour_difference: float = 0.25
    """A colour is displaced if it differs in place by this much, in log ratios of the channels. Set on the same."""
    colour_ratio: float = 4.0
    """And this many times as much as from its like elsewhere in the other photo. Set on the same."""
    colour_cells: int = 5
    """Of which there must be so many cells, of 1,600. Set on the same."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # JSON gives tuples back as lists
            if isinstance(value := getattr(self, field.name), list):
                object.__setattr__(self, field.name, tuple(value))


DEFAULTS = AlignmentSettings()
