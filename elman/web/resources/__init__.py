"""The admin API's resources. Each module has one resource's models, handlers and routes."""
