"""The robot's side: takes commands over MQTT, drives the servos, and reports."""
