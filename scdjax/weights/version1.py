"""Format version 1, whose files left their constants to the code. These are the values that the code had."""

from typing import Any

from scdjax.weights.model import Constants

_DISTANCE = {
    "radius": 2,
    "smoothing": 1.0,
    "featureless_weight": 0.3,
    "shadow_offset": 30.0,
    "edge_sigma": 0.85,
    "edge_contrast": 0.7,
    "steepness": 10.0,
}
_CUES = {"near_radius": 1, "wide_radius": 4, "centre": 0.3, "gain": 8.0, "same_distance": 0.06, "change": _DISTANCE}
_WARP = {"correlation": {"radius": 2, "sharpness": 30.0, "smoothing": 1.0}}
# With the checks that keep a fixed camera's pair in place and find a crop, whose absence was a fault.
_ALIGNMENT = {
    "working_side": 560,
    "max_enlargement": 2.0,
    "min_working_length": 16,
    "max_working_length": 16384,
    "clahe_clip_limit": 2.0,
    "clahe_tiles": 4,
    "sift_keypoints": 2500,
    "sift_contrast_threshold": 0.02,
    "sift_edge_threshold": 10.0,
    "sift_octave_layers": 3,
    "sift_sigma": 1.6,
    "sift_ratio": 0.85,
    "match_spacing": 2.0,
    "nodata_distance": 4,
    "sift_tolerance": 3.0,
    "tilts": 3,
    "tilt_step": 1.4142135623730951,
    "tilt_rotation_step": 72.0,
    "tilted_keypoints": 600,
    "max_tilted_aspect": 8.0,
    "ransac_iterations": 5000,
    "ransac_confidence": 0.9999,
    "min_fit_matches": 8,
    "lattice_side": 24,
    "min_shared_points": 12,
    "min_scale": 0.12,
    "max_scale": 8.0,
    "max_anisotropy": 6.0,
    "turn_fields_of_view": [30, 55, 75, 90, 105],
    "turn_samples": 400,
    "turn_refits": 3,
    "turn_seed": 0,
    "deep_tolerance": 16.0,
    "deep_ratio": 1.0,
    "rim_cells": 1,
    "max_deep_aspect": 128.0,
    "recognition_radius": 24.0,
    "min_recognised_in_place": 0.035,
    "min_recognised_moved": 0.056,
    "min_recognition_gain": 2.3,
    "clear_recognition": 2.0,
    "wide_turn_yaws": [-25, 25],
    "wide_turn_field_of_view": 90.0,
    "homography_over_turn": 1.3,
    "min_deep_correction": 4.0,
    "min_inliers": 30,
    "min_inliers_in_place": 15,
    "conclusive_inliers": 60,
    "conclusive_inlier_share": 0.6,
    "conclusive_span": 0.4,
    "polish_radius": 48.0,
    "min_shift": 1.5,
    "min_rough_span": 0.5,
    "min_confirmed_area": 0.1,
    "evidence_scale": 0.5,
    "evidence_window": 15,
    "detail_sigmas": [1.0, 4.0],
    "plain_contrast": 0.4,
    "min_correlation": 0.7,
    "correlation_margin": 0.2,
    "max_shake": 16.0,
    "max_thing_area": 0.65,
    "min_thing_shift": 8.0,
    "min_evidence_elsewhere": 0.15,
    "min_staying_area": 0.02,
    "crossing_extent": [0.95, 0.65],
    "min_evidence_against_crossing": 0.4,
    "min_cells_in_place": 15,
    "texture_percentile": 95.0,
    "texture_share": 0.15,
    "scene_sides": 2,
    "shading_gain": 1.5,
    "shading_margin": 0.25,
    "exposure_penalty": 0.75,
    "min_crop_ratio": 2.0,
    "crop_search_side": 1600,
    "min_crop_length": 24,
    "min_crop_correlation": 0.5,
    "crop_ratio": 0.8,
    "crop_rim": 4,
    "crop_peak_radius": 6,
    "max_grid_shift": 32.0,
}

CONSTANTS = Constants(
    networks={
        "change_vectors": {"distance": _DISTANCE},
        "comparison": {"dilations": [1, 2, 1], "cues": _CUES},
        "warp_net": _WARP,
        "sacd": {"warp": _WARP, "hint_gain": 50.0, "hint_radius": 1},
    },
    sizing={
        "multiple": 32,
        "max_enlargement": 2.2,
        "photo_pixels": 12_600_000,
        "panorama_aspect": 2.0,
        "max_tile_area": 1.5,
        "tile_overlap": 0.25,
        "matching_size": 448,
        "oversampling": 1.25,
        "fade": 48,
        "metres_per_pixel": None,
        "min_raster_scale": 0.0,
        "block": 2304,
        "block_margin": 128,
    },
    alignment=_ALIGNMENT,
)
CONFIG = {"alignment.encoder": "own", "data.fold_rule": 1}
"""What its runs did, in the keys that configs have gained since."""


def upgraded_header(header: dict[str, Any]) -> dict[str, Any]:
    """A model file's header in version 2. The weights need no change."""
    architecture, preprocessing = header["architecture"], header["preprocessing"]
    if architecture["network"] in ("resnet", "dinov2", "vgg"):
        architecture = {"network": "encoder", "encoder": architecture["encoder"]}
    return {
        "architecture": CONSTANTS.applied_to(architecture),
        "sizing": {"mode": preprocessing["view"], "size": preprocessing["size"], **CONSTANTS.sizing},
        "threshold": header["threshold"],
        "alignment": CONSTANTS.alignment,
        "alignment_encoder": None,
        "held_out": {"fold": header["fold"], "val_fold": None, "fold_rule": CONFIG["data.fold_rule"]},
        "plugins": {},
        "bands": None,
    }
