"""Made-up pairs: ray-traced scenes and corruptions."""
