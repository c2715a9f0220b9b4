"""Result tables as text and as offline pages."""
