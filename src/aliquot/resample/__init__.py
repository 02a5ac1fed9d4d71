"""What a resize means: coordinates, filters, one shared resampler, and a module for each library's arithmetic."""
