SELECT *, salary * 1.05::DOUBLE AS salary_updated FROM src
