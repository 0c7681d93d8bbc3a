"""Fleet files and plan files, in and out."""
