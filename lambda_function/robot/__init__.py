"""What the robot's features and its channel share."""
