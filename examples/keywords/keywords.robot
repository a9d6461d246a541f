*** Settings ***
Library     nnrig.robot.Nnrig

*** Test Cases ***
It Hears Yes And The Button Puts The LED Out
    Boot Firmware    ${EXECDIR}/build/keywords/nrf52840-dk.elf    nrf52840-dk    ${CURDIR}/keywords.toml    max_lost=0
    Feed Sensor    microphone    ${CURDIR}/yes.wav
    Run Until Answer    yes    timeout=2
    Run Until Console Shows    heard yes
    Pin Should Be    led1    ON
    Press Button    button1
    Pin Should Be    led1    OFF
    ${count} =    Read Firmware Variable    times_heard
    Should Be Equal As Integers    ${count}    1
