*** Settings ***
Documentation       An app file gives answers for pictures.

Library             nnrig.robot.Nnrig    renode:nucleo-f429zi

Suite Setup         Load Model    ${EXAMPLES}/shapes.toml


*** Variables ***
${EXAMPLES}     ${CURDIR}/../examples
${PICTURE}      ${EXAMPLES}/triangle.png


*** Test Cases ***
A Triangle Is Recognised
    Answer Should Be    ${PICTURE}    Triangle    min_score=0.5
    ${answers} =    Get Answers    ${PICTURE}
    Should Be Equal As Integers    ${answers[0].findings[0].index}    2

Another Label Or A Higher Score Fails
    Run Keyword And Expect Error    * is 'triangle', not 'circle'.    Answer Should Be    ${PICTURE}    circle
    Run Keyword And Expect Error    * below 1.5.    Answer Should Be    ${PICTURE}    triangle    min_score=1.5
