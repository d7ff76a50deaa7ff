name: _model_config
