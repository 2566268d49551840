"""The functions that `import growhead` offers. Each mirrors a command, and its keywords are that command's flags."""
