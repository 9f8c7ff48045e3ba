"""`sedd validate`, which tests the measure, and `sedd study`, the experiments of the paper."""
