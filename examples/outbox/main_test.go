package main

func Example() {
	main()
	// Output:
	// answer 7 is recorded, with its job in the outbox
	// job answer-notify-7: delivery 1
	//   the push fails
	// job answer-notify-7: delivery 2
	//   the push is sent
	// job answer-notify-7: delivery 3
	// pushes sent: 1
}
