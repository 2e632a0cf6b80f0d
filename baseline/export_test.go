package baseline

// Decode lets the fuzz test, which needs the judges, reach the reader.
var Decode = decode
