"""How close a forecast of areas comes to what happened."""
