package api

// Version names the build. scripts/build sets it.
var Version = "development"
