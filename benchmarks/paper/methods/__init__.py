"""The methods of Tables III and IV. Each `fit` takes rows, a constraint, a strength and a seed."""
