"""The engine as an HTTP service, and how callers find it. Only `scheduler` ever loads torch."""
