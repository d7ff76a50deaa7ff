name: _error_retry
