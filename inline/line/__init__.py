"""The running line: processes, sockets, supervision and telemetry."""
