"""Normal and Student t approximations to a density, and importance sampling from them."""
