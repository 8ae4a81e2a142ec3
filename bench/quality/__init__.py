"""Results: whether models learn and can be understood, and where `prepare` cuts."""
