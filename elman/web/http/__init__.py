"""What all routes share: access, rate limits, parsing, paging and errors."""
