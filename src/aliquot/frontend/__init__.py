"""What a user calls on arrays. Each function writes te stages and builds them."""
