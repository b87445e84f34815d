"""Real robots: enrolling them, in AWS or at home, and reaching them on the home network."""
