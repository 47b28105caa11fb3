// Idle does nothing until it is ended.
package main

import "time"

func main() { time.Sleep(time.Hour) }
