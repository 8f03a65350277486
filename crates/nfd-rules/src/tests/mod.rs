mod budgets;
mod cases;
mod properties;
