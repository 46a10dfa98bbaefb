"""What each part of a task must provide, a module a part."""
