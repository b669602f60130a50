"""`LeftLinkClusterer`, its ways of learning, and the ready models."""
