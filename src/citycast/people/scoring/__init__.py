"""How close a forecast comes to what happened."""
