"""`./dev chaos`: breaks everything around Leafcutter, and checks that no write is lost."""
