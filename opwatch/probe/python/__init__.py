"""The probe of a build that has no framework."""
