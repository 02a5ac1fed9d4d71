"""What a resize means: coordinates, filters, one shared resampler, and a folder for each library's arithmetic."""
