def test_it_hears_yes_and_lights_the_led(simulate):
    board = simulate("build/keywords/nrf52840-dk.elf", "nrf52840-dk", "examples/keywords/keywords.toml")
    board.feed("microphone", "examples/keywords/yes.wav")
    board.run_until(pin="led1", timeout=2)
    assert board.inferences[-1].label == "yes"
