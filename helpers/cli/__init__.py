"""The command line. It works on Agent Zero's files and never imports Agent Zero."""
