"""From counts to rates, disparities, intervals and sequential tests."""
