"""What the routes share: access control, rate limits, parsing, paging and errors."""
