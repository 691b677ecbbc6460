module largest

go 1.18
