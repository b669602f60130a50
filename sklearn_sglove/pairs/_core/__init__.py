"""What every pair feature does, where encoded rows are kept, and how features run as one."""
