"""The default model: it compares the present with past days, and corrects what followed them."""
