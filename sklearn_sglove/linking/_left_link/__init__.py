"""`LeftLinkClusterer`, its ways of learning, and the fitted chat model."""
