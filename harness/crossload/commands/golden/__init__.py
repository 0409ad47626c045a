"""The commands that add to golden models: `add`, `import` and `refresh`."""
