"""UrbanGPT (Li et al., KDD 2024): a language model that forecasts an area from its history and description."""
