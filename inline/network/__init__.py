"""A line's face to other computers: telemetry, control with a key, Prometheus metrics and a Modbus map."""
