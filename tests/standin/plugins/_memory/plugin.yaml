name: _memory
