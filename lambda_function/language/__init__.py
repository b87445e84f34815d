"""Reading and writing Japanese, Traditional Chinese and English."""
