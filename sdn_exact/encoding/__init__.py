"""What a specification means, in exact arithmetic. The checker trusts these modules; they do not search."""
