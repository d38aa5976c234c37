"""What is valid but looks wrong: copies of one picture, odd images and odd labels."""
