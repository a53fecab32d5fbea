package main

import "os"

func Example() {
	_ = os.Unsetenv("REDIS_URL") // The test must not touch a developer's own Redis.
	main()
	// Output:
	// add:       invoice-42 added
	// worker:    invoice 42 is posted
	// refused:   yoke: bull:quickstart:invoices: add "post": option JobID: invalid job id "invoice:43" (Custom Id cannot contain :): use "invoice-43", or make ids with yoke.BuildJobID
	// duplicate: yoke: bull:quickstart:invoices: add "post": duplicate job id "invoice-42": nothing was added, because a job with that id exists and is completed: to run it again, add with OnDuplicate(ReplaceIfFinished)
}
