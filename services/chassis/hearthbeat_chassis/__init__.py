"""What every service needs: settings, gRPC, database, bus, errors and telemetry."""
