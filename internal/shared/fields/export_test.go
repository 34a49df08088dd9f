package fields

// Table has every row, also one that no struct has a field for.
var Table = table
