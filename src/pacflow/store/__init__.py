"""Where results are kept, in a folder or on S3, and how they are laid out."""
