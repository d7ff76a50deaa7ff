"""What the event stream and live state look like from outside."""
