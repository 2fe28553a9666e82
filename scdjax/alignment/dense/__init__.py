"""Dense alignment: after the homography, a flow that follows depth where it is verified."""
