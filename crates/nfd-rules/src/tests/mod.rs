mod budgets;
mod cases;
mod counts;
mod properties;
