*** Settings ***
Documentation       A crash comes back after the reset with its kind, its layer and its place in the source.

Resource            bench.resource

Suite Setup         Open Target    ${TARGET}
Suite Teardown      Close Target
Test Setup          Start With An Empty Board


*** Test Cases ***
A Hard Fault Names Its Cause And Its Line
    The Report Should Be    hard fault
    ...    a hard fault (an undefined instruction) in layer 0 'accumulate' (ADD), in provoked_hard_fault() at provoke.c:

A Stack Overflow Names The Last Call That Fitted
    The Report Should Be    stack overflow
    ...    a stack overflow in layer 0 'accumulate' (ADD), under a call from provoked_stack_overflow() at provoke.c:

A Hang Names Where It Spins
    The Report Should Be    hang    a hang in layer 0 'accumulate' (ADD), in provoked_hang() at provoke.c:

The Watchdog Ends A Hang With Interrupts Off
    The Report Should Be    deaf hang    *reset in layer 0 'accumulate' (ADD)

A Reset In The Middle Of A Run Names The Layer
    The Report Should Be    reset    a reset in layer 0 'accumulate' (ADD)

A Flipped Bit In RAM Spoils The Result
    ${model} =    Make Test Model    victim
    Push Model    ${model}    ram=True
    Flip RAM Bit    offset=64    before_layer=3
    Run Keyword And Expect Error    2 of 2 results are wrong    Test Model Should Count Exactly    ${model}


*** Keywords ***
The Report Should Be
    [Arguments]    ${kind}    ${report}
    ${model} =    Make Test Model    victim
    Push Model    ${model}    ram=True
    Crash In Layer    3    ${kind}
    Run Keyword And Expect Error    *restarted after ${report}*    Test Model Should Count Exactly    ${model}
    Test Model Should Count Exactly    ${model}
